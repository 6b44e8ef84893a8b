"""The browser front end. It builds views as JSON, which `static/` renders, and does not depend on HTTP."""
