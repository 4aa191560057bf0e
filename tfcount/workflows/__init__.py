"""What each verb does, as one function that the command line and Python users both call."""
