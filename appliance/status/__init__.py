"""Server's status screen, on the display and the serial port."""
