#![no_main]

spindle_fuzz::target!(discovery);
