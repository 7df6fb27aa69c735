"""What runs inside a worker.

These files are sent as source to a Python that may be as old as 3.7 and need not have ogive.
So they import only each other (relatively), NumPy, and in a driver its own framework.
"""
