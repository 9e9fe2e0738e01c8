// Command cable joins two TUN devices and delays every packet between them, for kernels without
// netem. It creates the devices, prints "ready", and runs until it is killed.
//
//	cable --delay 1ms left right
package main

import (
	"fmt"
	"log"
	"time"

	"github.com/alecthomas/kong"
	"golang.org/x/sys/unix"
)

// inFlight packets of the largest size are more than TCP sends within a few milliseconds.
const inFlight, packetBytes = 1024, 1 << 16

type packet struct {
	data []byte
	due  time.Time
}

func main() {
	var flags struct {
		Delay time.Duration `help:"Added to each way."`
		Left  string        `arg:"" help:"Name of one device."`
		Right string        `arg:"" help:"Name of the other."`
	}
	kong.Parse(&flags)
	left, right := open(flags.Left), open(flags.Right)
	fmt.Println("ready")
	go carry(left, right, flags.Delay)
	carry(right, left, flags.Delay)
}

func open(name string) int {
	device, err := unix.Open("/dev/net/tun", unix.O_RDWR, 0)
	if err != nil {
		log.Fatalf("open /dev/net/tun: %v", err)
	}
	request, err := unix.NewIfreq(name)
	if err == nil {
		request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
		err = unix.IoctlIfreq(device, unix.TUNSETIFF, request)
	}
	if err != nil {
		log.Fatalf("create %s: %v", name, err)
	}
	return device
}

func carry(from, to int, delay time.Duration) {
	queue := make(chan packet, inFlight)
	go func() {
		for p := range queue {
			for wait := time.Until(p.due); wait > 0; wait = time.Until(p.due) {
				span := unix.NsecToTimespec(int64(wait))
				_ = unix.Nanosleep(&span, nil) // Go's timers round up to a millisecond
			}
			_, _ = unix.Write(to, p.data) // a device that is down loses the packet
		}
	}()
	// A buffer comes round again only after it has left the queue and been written.
	ring := make([]byte, (inFlight+2)*packetBytes)
	for at := 0; ; {
		n, err := unix.Read(from, ring[at:at+packetBytes])
		if err != nil {
			log.Fatal(err)
		}
		queue <- packet{ring[at : at+n], time.Now().Add(delay)}
		if at += n; at+packetBytes > len(ring) {
			at = 0
		}
	}
}
