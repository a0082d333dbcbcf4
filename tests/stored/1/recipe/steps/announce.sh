echo x86 > arch.txt
