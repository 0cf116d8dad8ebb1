"""Which frames hold a voice: its range of pitch, creak, and the sounds that pass for one."""
