//go:build libfabric

package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/ofispec/ofispec/internal/binding"
)

// setoptOrder says on which side of fi_enable an endpoint's options are set.
type setoptOrder string

const (
	setoptAuto   setoptOrder = "auto"
	setoptBefore setoptOrder = "before"
	setoptAfter  setoptOrder = "after"
)

func (o *setoptOrder) String() string { return string(*o) }
func (o *setoptOrder) Type() string   { return "auto|before|after" }

func (o *setoptOrder) Set(value string) error {
	if !slices.Contains([]setoptOrder{setoptAuto, setoptBefore, setoptAfter}, setoptOrder(value)) {
		return errors.New("it must be auto, before or after")
	}
	*o = setoptOrder(value)
	return nil
}

// isLate settles auto. A provider that does not survive the order which its
// release calls for would end every scenario at its open, so it gets the other.
func (o setoptOrder) isLate(ctx context.Context) bool {
	if o != setoptAuto {
		return o == setoptAfter
	}
	return binding.SetoptIsLate() || !survivesOpen(ctx, setoptBefore) && survivesOpen(ctx, setoptAfter)
}

// survivesOpen runs this command again, to open one endpoint in a process that can be lost.
func survivesOpen(ctx context.Context, order setoptOrder) bool {
	self, err := os.Executable()
	if err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	return exec.CommandContext(ctx, self, append(slices.Clone(os.Args[1:]), "--trial", "--setopt", string(order))...).Run() == nil
}
