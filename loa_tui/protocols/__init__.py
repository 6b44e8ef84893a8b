"""Engine protocols for `loa engine`: UGI, NBoard and GTP."""
