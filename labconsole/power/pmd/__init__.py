"""What the ElmorLabs meters are built from: ports, the serial link, frames and their times."""
