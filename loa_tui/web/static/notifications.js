/** Status text, errors, toasts and the confirmation dialog. */

import { createComponent } from "./components.js";
import { suspendTaps, updateWithTapGuard } from "./pointer.js";
import { getElement } from "./squares.js";

const TOAST_MILLISECONDS = 8000;
/** @type {HTMLElement | null} */
let errorToast = null;

/**
 * Set the text of the element `id` if it differs, since a screen reader announces each write to a live region.
 * @param {string} id
 * @param {string} text
 */
export function setText(id, text) {
  if (getElement(id).textContent !== text) getElement(id).textContent = text;
}

/**
 * Show the error `text` beside the board's message, or as a toast on a page with no board. "" clears the error.
 * @param {string} text
 */
export function showError(text) {
  const hasBoard = document.body.classList.contains("with-board");
  errorToast?.remove();
  errorToast = text && !hasBoard ? showToast({ type: "text", text }, () => {}) : null;
  setText("error", hasBoard ? text : "");
}

/**
 * Show `component` until it is clicked or `TOAST_MILLISECONDS` have passed, and return its element.
 * @param {Component} component
 * @param {import("./components.js").ClickHandler} onClick
 */
export function showToast(component, onClick) {
  const container = getElement("toasts");
  const toast = createComponent(component, onClick);
  const removeToast = () => updateWithTapGuard(() => toast.remove());
  toast.addEventListener("click", removeToast);
  for (const duplicate of [...container.children].filter((child) => child.isEqualNode(toast))) duplicate.remove();
  container.append(toast);
  setTimeout(removeToast, TOAST_MILLISECONDS);
  return toast;
}

/**
 * @param {string} question
 * @param {() => void} onConfirm
 */
export function showConfirmDialog(question, onConfirm) {
  const dialog = /** @type {HTMLDialogElement} */ (getElement("confirm-dialog"));
  function closeDialog() {
    dialog.close();
    suspendTaps(document.body);
  }
  setText("confirm-question", question);
  getElement("no").onclick = closeDialog;
  getElement("yes").onclick = () => {
    closeDialog();
    onConfirm();
  };
  dialog.showModal();
  suspendTaps(dialog);
}
