"""Keep and Undo Keep: one journalled transaction, run forward or backward."""
