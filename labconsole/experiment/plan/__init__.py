"""What is to be run: the options, plan files and variants."""
