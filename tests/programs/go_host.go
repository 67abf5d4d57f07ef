// Calls `work` from goroutines that also spend time on their own small stacks.
package main

// long work(long iterations);
import "C"

import "fmt"

func sumRecursively(depth int) int {
	if depth == 0 {
		return 1
	}
	return sumRecursively(depth-1) + sumRecursively(depth-1)
}

func main() {
	results := make(chan int)
	for i := 0; i < 100; i++ {
		go func() { results <- int(C.work(1000)) + sumRecursively(19) }()
	}
	total := 0
	for i := 0; i < 100; i++ {
		total += <-results
	}
	fmt.Println(total)
}
