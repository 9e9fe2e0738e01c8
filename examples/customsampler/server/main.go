// Command server is hopfeed serve with one more sampler.
package main

import (
	"example.com/hopfeed/examples/customsampler/trusted"
	"example.com/hopfeed/server"
)

func main() { server.Main(trusted.Registry) }
