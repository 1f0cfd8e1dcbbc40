// switching HOW MS: handle() spends 75% of its time below parse() and 25% below render(), doing what
// HOW says. All but `spin` leave the goroutine's stack: `clock` for the vDSO, `grow` for morestack,
// `system` for systemstack, and `c` for C code.
package main

import (
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

var sink int
var inC func()

func mix(n int) int {
	return n*31 + n>>7 // inlined here
}

//go:noinline
func spin() {
	for i := 0; i < 20000; i++ {
		sink = mix(sink)
	}
}

//go:noinline
func clock() {
	for i := 0; i < 500; i++ {
		sink += time.Now().Nanosecond()
	}
}

//go:noinline
func descend(depth int) int {
	var locals [100]int
	if depth > 0 {
		locals[sink&63] = descend(depth - 1)
	}
	return locals[depth&63]
}

var buffer [4096]byte

//go:noinline
func system() {
	sink += runtime.Stack(buffer[:], false)
}

//go:noinline
func parse(work func()) {
	for i := 0; i < 3; i++ {
		work()
	}
}

//go:noinline
func render(work func()) {
	work()
	sink++
}

//go:noinline
func handle(work func()) {
	parse(work)
	render(work)
	sink++
}

func cpuMs() int {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return int((usage.Utime.Nano() + usage.Stime.Nano()) / 1e6)
}

func main() {
	ms, _ := strconv.Atoi(os.Args[2])
	work := map[string]func(){"spin": spin, "clock": clock, "system": system, "c": inC}[os.Args[1]]
	for cpuMs() < ms {
		done := make(chan bool)
		go func() {
			for i := 0; i < 20 && work != nil; i++ {
				handle(work)
			}
			if work == nil {
				handle(func() { sink += descend(12) })
			}
			done <- true
		}()
		<-done
	}
}
