// 8 goroutines call descend 200 times each. Their stacks move as they grow, and they sleep inside.
package main

import (
	"sync"
	"time"
)

//go:noinline
func descend(depth int) byte {
	var room [512]byte
	room[depth] = 1
	if depth == 1 {
		time.Sleep(5 * time.Millisecond)
		return 0
	}
	return descend(depth-1) + room[depth/2]
}

func main() {
	var group sync.WaitGroup
	for i := 0; i < 8; i++ {
		group.Add(1)
		go func() {
			descend(200)
			group.Done()
		}()
	}
	group.Wait()
}
