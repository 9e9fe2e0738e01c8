package main

import (
	"github.com/alecthomas/kong"

	"example.com/hopfeed/server"
)

func init() {
	commands = append(commands, kong.DynamicCommand("serve", "Serve a data set, or some of its parts, over HTTP.", "", &server.Command{}))
}
