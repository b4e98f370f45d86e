"""The flags and the printing that the commands share."""
