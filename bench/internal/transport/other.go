//go:build !linux

package transport

import (
	"context"
	"errors"
	"io"
)

var errNeedsLinux = errors.New("the transport, and so its benchmark, needs Linux")

// Run fails on this system.
func Run(context.Context, Options, io.Writer) (*Report, error) { return nil, errNeedsLinux }

// RunIsolated fails on this system.
func RunIsolated(context.Context, string, io.Writer, io.Writer) error { return errNeedsLinux }

// Serve fails on this system.
func Serve(string, io.Writer) error { return errNeedsLinux }
