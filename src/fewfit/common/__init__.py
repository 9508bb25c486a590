"""What every package shares: checks of arguments and labels, messages, progress and extras.

Nothing is imported here, so that the command can load `progress` without NumPy or Numba.
"""
