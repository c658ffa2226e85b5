"""What every kind of run needs: its attempt, its phases, the meter and the queue."""
