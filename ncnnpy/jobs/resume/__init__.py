"""Telling a rerun what is finished: the `record` in an output folder, and the stamps on the `lines` of a .jsonl."""
