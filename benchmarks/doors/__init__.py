"""Each feature through an interface, on a usual input and on ten times that, beside a plain peer.

Both sides run in processes of their own, and are compared in CPU time and peak memory. To add a
row, write a function of the size for each side, and list a `Door` in the `DOORS` of its area.
"""
