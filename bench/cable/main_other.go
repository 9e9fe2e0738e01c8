//go:build !linux

// Command cable delays packets between two TUN devices, on Linux.
package main

import "log"

func main() { log.Fatal("cable needs Linux") }
