package server

import (
	"context"
	"errors"
	"slices"

	"example.com/hopfeed/blocks"
	"example.com/hopfeed/internal/base/fault"
	"example.com/hopfeed/internal/net/wire"
	"example.com/hopfeed/table"
)

func withHost(name string, use func(*table.Host) error) error {
	host, err := table.OpenHost(name)
	if err != nil {
		return err
	}
	return errors.Join(use(host), host.Close())
}

func (c *call) listHosts() error {
	hosts, err := table.ListHosts()
	if err != nil {
		return err
	}
	return c.reply(&wire.HostList{Hosts: hosts})
}

func (c *call) describeHost() error {
	return withHost(c.wildcard, func(host *table.Host) error {
		info, err := host.Info()
		if err != nil {
			return err
		}
		return c.reply(&info)
	})
}

func (c *call) createHost() error {
	var spec wire.HostSpec
	if err := c.readMessage(&spec); err != nil {
		return err
	}
	host, err := table.CreateHost(c.wildcard, spec.Fields...)
	if err != nil {
		return err
	}
	return errors.Join(c.describeHost(), host.Close())
}

func (c *call) removeHost() error {
	if err := table.RemoveHost(c.wildcard); err != nil {
		return err
	}
	return c.reply(struct{}{})
}

func (c *call) getEntries() error {
	var request wire.HostIDs
	if err := c.decode(&request); err != nil {
		return err
	}
	return withHost(request.Table, func(host *table.Host) error {
		var bytes int64
		for _, field := range host.Fields() {
			row := table.Spec{DType: field.DType, Shape: field.Shape}
			bytes += int64(len(request.IDs)) * int64(row.RowBytes())
		}
		return c.withRows(bytes, func(context.Context) error {
			fields, found, err := host.Get(request.IDs)
			if err != nil {
				return err
			}
			return c.reply(&wire.HostEntries{Fields: fields, Found: blocks.TensorOf(found)})
		})
	})
}

func (c *call) putEntries() error {
	var request wire.HostPut
	if err := c.readMessage(&request); err != nil {
		return err
	}
	return withHost(request.Table, func(host *table.Host) error {
		for _, field := range host.Fields() {
			i := slices.IndexFunc(request.Fields, func(given blocks.Column) bool { return given.Name == field.Name })
			if i < 0 {
				continue // Put says what is missing
			}
			var err error
			if request.Fields[i].Tensor, err = wire.Convert(request.Fields[i].Tensor, field.DType); err != nil {
				return fault.Invalidf("fields.%s: %w", field.Name, err)
			}
		}
		if err := host.Put(request.IDs, request.Fields); err != nil {
			return err
		}
		return c.reply(struct{}{})
	})
}

func (c *call) deleteEntries() error {
	var request wire.HostIDs
	if err := c.readMessage(&request); err != nil {
		return err
	}
	if err := withHost(request.Table, func(host *table.Host) error { return host.Delete(request.IDs) }); err != nil {
		return err
	}
	return c.reply(struct{}{})
}
