// Command hopfeed imports, partitions, samples and serves graphs.
package main

import (
	"github.com/alecthomas/kong"

	"example.com/hopfeed/internal/cli"
	"example.com/hopfeed/server"
)

type commands struct {
	Import     importCommand    `cmd:"" help:"Make a data set from text, Parquet or NumPy files, from a database, or from a RelBench, OGB or GraphBolt folder."`
	Schema     schemaCommand    `cmd:"" help:"Propose the keys, references and times of some tables, as a schema for import."`
	Generate   generateCommand  `cmd:"" help:"Make a heavy-tailed graph with communities, features, labels and splits."`
	Info       infoCommand      `cmd:"" help:"Describe a data set."`
	Sample     sampleCommand    `cmd:"" help:"Print one batch, as POST /sample returns it."`
	Serve      server.Command   `cmd:"" help:"Serve a data set, or some of its parts, over HTTP."`
	Update     updateCommand    `cmd:"" help:"Add and remove nodes and edges on a live server, from the files that import reads."`
	Compact    compactCommand   `cmd:"" help:"Have live servers fold their updates into their files now."`
	Snapshot   snapshotCommand  `cmd:"" help:"Write a version of a live graph as an ordinary data set."`
	Partition  partitionCommand `cmd:"" help:"Cut a data set into parts for several servers."`
	Encode     encodeCommand    `cmd:"" help:"Copy a data set, with columns stored as float16, bfloat16, int8 or int4."`
	Table      tableCommand     `cmd:"" help:"List, inspect, load, save and remove tables."`
	Verify     verifyCommand    `cmd:"" help:"Check every file of a data set against its checksum."`
	Export     exportCommand    `cmd:"" help:"Write a data set back out as CSV, Parquet and NumPy files."`
	Completion cli.Completion   `cmd:"" help:"Print the lines that set up a shell's completion."`
}

func main() {
	cli.Main(new(commands), kong.Name("hopfeed"), kong.Description("Feed graph neural network training with sampled batches."))
}
