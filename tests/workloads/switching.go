// switching HOW MS: handle() spends 75% of its time below parse() and 25% below render(), doing what
// HOW says. All but `spin` leave the goroutine's stack: `clock` for the vDSO, `grow` for morestack,
// `system` for systemstack, and `c` for C code. `fault` takes a signal and panics, `yield` is
// preempted often, and `roomy` is `system` on a stack whose lower pages were never touched.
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

// Its frame makes the stack grow, but it does not write there.
//
//go:noinline
func reserve(use bool) {
	if use {
		var locals [5000]int
		locals[sink&4095] = 1
		sink = locals[sink&1023]
	}
}

func roomy() {
	reserve(false)
	system()
}

// It faults in its first instruction, so the byte before that is another function's.
//
//go:noinline
func load(from *int) int {
	return *from
}

//go:noinline
func fault() {
	defer func() { recover() }()
	sink += load(nil)
}

//go:noinline
func yield() {
	for i := 0; i < 5000; i++ {
		sink = load(&sink) + calling()
	}
}

// Its check of the stack's bound is also where it notices that it must yield.
//
//go:noinline
func calling() int {
	return load(&sink) + 1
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
	work := map[string]func(){"spin": spin, "clock": clock, "system": system, "c": inC,
		"fault": fault, "yield": yield, "roomy": roomy}[os.Args[1]]
	if os.Args[1] == "yield" {
		go func() {
			var stats runtime.MemStats
			for {
				runtime.ReadMemStats(&stats) // which stops every goroutine
				time.Sleep(50 * time.Microsecond)
			}
		}()
	}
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
