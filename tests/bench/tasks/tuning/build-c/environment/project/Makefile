app: main.c area.c
	cc -o app main.c area.c
