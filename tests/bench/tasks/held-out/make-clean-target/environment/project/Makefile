counter: counter.o
	cc -o counter counter.o

counter.o: counter.c
	cc -c counter.c
