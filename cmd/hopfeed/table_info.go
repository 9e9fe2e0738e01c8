package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"example.com/hopfeed/internal/base/bytesize"
	"example.com/hopfeed/internal/dataset/summary"
	"example.com/hopfeed/source"
	"example.com/hopfeed/table"
)

type tableList struct {
	tablePlace
	JSON bool `help:"Print JSON, for programs."`
}

func (c *tableList) Run(ctx context.Context) error {
	var all struct {
		Tables []table.Info     `json:"tables"`
		Hosts  []table.HostInfo `json:"host_tables"`
	}
	err := c.use(ctx, func() error { return nil }, func(src *source.Source) (err error) {
		all.Tables, err = src.Tables(ctx)
		return err
	})
	if err != nil {
		return err
	}
	if all.Hosts, err = table.ListHosts(); c.JSON {
		return errors.Join(printMessage(&all), err)
	}
	return errors.Join(printTables(all.Tables, all.Hosts), err)
}

func printTables(tables []table.Info, hosts []table.HostInfo) error {
	if len(tables)+len(hosts) == 0 {
		_, err := fmt.Println("no tables")
		return err
	}
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "name\tkind\trows\tmemory\tkept\teach row")
	for _, t := range tables {
		kept, row := "in memory only", fmt.Sprintf("%s%v", t.DType, t.Shape)
		if t.Durable {
			kept = "on disk"
		}
		if t.Optimizer != nil {
			row += fmt.Sprintf(", %s at lr %v, step %d", t.Optimizer.Name, t.Optimizer.LR, t.Step)
		}
		fmt.Fprintf(out, "%s\t%s\t%d\t%s\t%s\t%s\n", summary.Printable(t.Name), t.Kind, t.Stored, bytesize.Size(t.Bytes), kept, row)
	}
	for _, h := range hosts {
		var fields []string
		for _, f := range h.Fields {
			fields = append(fields, fmt.Sprintf("%s %s%v", summary.Printable(f.Name), f.DType, f.Shape))
		}
		fmt.Fprintf(out, "%s\thost\t%d\t%s\tin shared memory\t%s\n", h.Name, h.Entries, bytesize.Size(h.Bytes), strings.Join(fields, ", "))
	}
	return out.Flush()
}

type tableInfo struct {
	Name string `arg:"" help:"The table."`
	tablePlace
	JSON bool `help:"Print JSON with the whole spec, for programs."`
}

func (c *tableInfo) Run(ctx context.Context) error {
	return c.use(ctx, withHost(c.Name, func(h *table.Host) error {
		info, err := h.Info()
		switch {
		case err != nil:
			return err
		case c.JSON:
			return printMessage(&info)
		}
		return printTables(nil, []table.HostInfo{info})
	}), func(src *source.Source) error {
		info, err := src.Table(ctx, c.Name)
		switch {
		case err != nil:
			return err
		case c.JSON:
			return printMessage(&info)
		}
		return errors.Join(printTables([]table.Info{info}, nil), printWorkers(&info))
	})
}

func printWorkers(info *table.Info) error {
	if info.Sync == nil {
		return nil
	}
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(out, "\na step takes %d gradients of %d\n", info.Sync.Workers-info.Sync.Backup, info.Sync.Workers)
	fmt.Fprintln(out, "worker\taccepted\tdropped\tmissed\tlate on average\tleft")
	for i, w := range info.Workers {
		late := float64(max(1, w.Dropped))
		fmt.Fprintf(out, "%d\t%d\t%d\t%d\t%.1f steps, %.3f s\t%t\n", i, w.Accepted, w.Dropped, w.Missed, float64(w.LateSteps)/late, w.LateSeconds/late, w.Left)
	}
	return out.Flush()
}
