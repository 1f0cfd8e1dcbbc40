// shares ROUNDS [PROFILE]: handle() spends 75% of its time in parse() > hot_a(), and 25% in
// render() > hot_b(). A round takes about a millisecond. Prints the seconds that the rounds took.
// With PROFILE, Go's own profiler writes that file.
package main

import (
	"fmt"
	"log"
	"os"
	"runtime/pprof"
	"strconv"
	"time"
)

const steps = 200000

var sink = 1

//go:noinline
func hot_a(steps, state int) int {
	for i := 0; i < steps; i++ {
		state = state*31 + (i ^ state>>7)
	}
	return state
}

//go:noinline
func hot_b(steps, state int) int {
	for i := 0; i < steps; i++ {
		state = state*31 + (i ^ state>>7)
	}
	return state
}

//go:noinline
func parse(state int) int {
	return hot_a(3*steps, state) + 1
}

//go:noinline
func render(state int) int {
	return hot_b(steps, state) + 1
}

//go:noinline
func handle(state int) int {
	return render(parse(state)) + 1
}

func main() {
	rounds, _ := strconv.Atoi(os.Args[1])
	if len(os.Args) > 2 {
		file, err := os.Create(os.Args[2])
		if err != nil {
			log.Fatal(err)
		}
		pprof.StartCPUProfile(file)
		defer pprof.StopCPUProfile()
	}
	start := time.Now()
	for round := 0; round < rounds; round++ {
		sink = handle(sink)
	}
	fmt.Println(time.Since(start).Seconds())
}
