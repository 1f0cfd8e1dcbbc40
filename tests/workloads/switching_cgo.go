package main

/*
__attribute__((noinline)) static void c_leaf(void) { for (volatile int i = 0; i < 20000; i++) {} }
__attribute__((noinline)) static void c_middle(void) { c_leaf(); __asm__ volatile(""); }
*/
import "C"

func init() {
	inC = func() { C.c_middle() }
}
