{ global: cu[A-Z]*; cl[A-Z]*; dlsym; ioctl; local: *; };
