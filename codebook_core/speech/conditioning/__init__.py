"""What is settled about a recording before it is analysed: its channel, band and clipping."""
