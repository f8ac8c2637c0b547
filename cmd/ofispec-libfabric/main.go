//go:build libfabric

// Command ofispec-libfabric is the worker through which `ofispec conform` tests
// a provider of the real libfabric library. Build it with -tags libfabric.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/ofispec/ofispec/internal/binding"
	"github.com/ofispec/ofispec/internal/harness/worker"
	"github.com/ofispec/ofispec/ofi"
)

func main() {
	if newCommand().Execute() != nil {
		os.Exit(2)
	}
}

// flags holds the command line.
type flags struct {
	provider string
	options  binding.Options
	threads  bool
	peek     bool
	setopt   setoptOrder
	// trial only opens an endpoint and closes it: see survivesOpen.
	trial bool
}

func newCommand() *cobra.Command {
	f := flags{options: binding.Options{Literal: true}, setopt: setoptAuto}
	cmd := &cobra.Command{
		Use:   "ofispec-libfabric --provider NAME",
		Short: "Serve a libfabric provider to ofispec conform",
		Long: `Speaks the worker protocol on standard input and output for one provider of
the libfabric library that the dynamic linker finds. It reports what the
provider said and repairs nothing.`,
		Example: `  ofispec conform --worker 'ofispec-libfabric --provider shm'
  ofispec conform --worker 'ofispec-libfabric --provider cxi --domain cxi0'
  ofispec conform --worker 'ssh node1 ofispec-libfabric --provider tcp --bind 10.0.0.1' \
                  --worker 'ssh node2 ofispec-libfabric --provider tcp --bind 10.0.0.2'`,
		Version:      "for libfabric " + binding.Version(),
		Args:         cobra.NoArgs,
		SilenceUsage: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("bind") && f.options.Node == "" {
				f.options.Node = binding.NoNode
			}
			return serve(cmd.Context(), f)
		},
	}
	set := cmd.Flags()
	set.StringVar(&f.provider, "provider", "", "the provider's exact `name`, such as shm, tcp, 'tcp;ofi_rxm' or cxi")
	set.StringVar(&f.options.Node, "bind", "",
		"the local `node`: an address, a host, a device, or none (default 127.0.0.1 for a provider with IP addresses)")
	set.StringVar(&f.options.Domain, "domain", "", "the domain's `name`, as fi_info prints it (default the first)")
	set.BoolVar(&f.options.Register, "register", false, "register every buffer, as if the provider had asked for FI_MR_LOCAL")
	set.BoolVar(&f.threads, "threads", true, "test concurrent calls and blocking reads; if false, queues have no wait object")
	set.BoolVar(&f.peek, "peek", false, "test FI_PEEK, FI_CLAIM and FI_DISCARD even if a trial peek fails")
	set.Var(&f.setopt, "setopt", "whether FI_OPT_MIN_MULTI_RECV is set before or after fi_enable")
	set.BoolVar(&f.trial, "trial", false, "")
	cobra.CheckErr(errors.Join(set.MarkHidden("trial"), cmd.MarkFlagRequired("provider")))
	return cmd
}

func serve(ctx context.Context, f flags) error {
	replies, err := takeStdout()
	if err != nil {
		return err
	}
	shrinkBuffers(f.provider)
	f.options.NoWait, f.options.LateSetopt = !f.threads, f.setopt.isLate(ctx)
	bound, err := binding.New(f.provider, f.options)
	if err != nil {
		return err
	}
	defer bound.Close()
	if f.trial {
		if endpoint, err := (provider{bound}).Open("", ofi.Config{}); err == nil {
			_ = endpoint.Close() // only a crash is of interest
		}
		return nil
	}
	return worker.Serve(ctx, provider{bound}, hello(bound, f), os.Stdin, replies)
}

var _ interface {
	ofi.RMA
	ofi.Atomics
	ofi.Counting
	worker.Reserver
	worker.Table
} = (*binding.Endpoint)(nil)

// provider adds what [worker.Serve] needs. The coordinator passes addresses around, so names mean nothing here.
type provider struct{ *binding.Provider }

func (p provider) Open(_ ofi.Addr, cfg ofi.Config) (ofi.Endpoint, error) {
	// Providers' own minimums are longer than most buffers of a scenario.
	cfg.MinMultiRecv = cmp.Or(cfg.MinMultiRecv, binding.DefaultMinMultiRecv)
	endpoint, err := p.Provider.Open(cfg)
	if err != nil {
		return nil, err
	}
	return endpoint, nil
}

// takeStdout returns standard output, and sends whatever C code prints to standard error.
func takeStdout() (*os.File, error) {
	fd, err := unix.Dup(unix.Stdout)
	if err != nil {
		return nil, fmt.Errorf("standard output: %w", err)
	}
	return os.NewFile(uintptr(fd), "stdout"), unix.Dup2(unix.Stderr, unix.Stdout)
}
