// service ROUNDS: short goroutines that allocate, read the clock and make system calls, as a server's
// do.
package main

import (
	"encoding/json"
	"os"
	"strconv"
	"sync"
	"time"
)

type reply struct {
	Items []int
	Tags  map[string]string
	When  time.Time
}

//go:noinline
func handle(to *os.File) {
	text, _ := json.Marshal(reply{make([]int, 20), map[string]string{"a": "b"}, time.Now()})
	json.Unmarshal(text, new(reply))
	to.Write(append(text, make([]byte, 20000)...))
}

func main() {
	rounds, _ := strconv.Atoi(os.Args[1])
	null, _ := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	for i := 0; i < rounds; i++ {
		var group sync.WaitGroup
		for j := 0; j < 8; j++ {
			group.Add(1)
			go func() {
				handle(null)
				group.Done()
			}()
		}
		group.Wait()
	}
}
