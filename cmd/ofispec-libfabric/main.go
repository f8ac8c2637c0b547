//go:build libfabric

// Command ofispec-libfabric is the worker through which `ofispec conform` tests
// a provider of the real libfabric library. Build it with -tags libfabric.
package main

import (
	"context"
	"fmt"
	"net/netip"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/ofispec/ofispec/internal/harness/libfabric"
	"github.com/ofispec/ofispec/internal/harness/worker"
)

func main() {
	if newCommand().Execute() != nil {
		os.Exit(2)
	}
}

func newCommand() *cobra.Command {
	var (
		name, bind string
		opts       libfabric.Options
	)
	cmd := &cobra.Command{
		Use:   "ofispec-libfabric --provider NAME",
		Short: "Serve a libfabric provider to ofispec conform",
		Long: `Speaks the worker protocol on standard input and output for one provider of
the libfabric library that the dynamic linker finds. It reports what the
provider said and repairs nothing.`,
		Example: `  ofispec conform --worker 'ofispec-libfabric --provider shm'
  ofispec conform --worker 'ssh node1 ofispec-libfabric --provider tcp --bind 10.0.0.1' \
                  --worker 'ssh node2 ofispec-libfabric --provider tcp --bind 10.0.0.2'`,
		Version:      "for libfabric " + libfabric.Version(),
		Args:         cobra.NoArgs,
		SilenceUsage: true,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if opts.Bind, err = netip.ParseAddr(bind); err != nil {
				return fmt.Errorf("--bind needs an IP address: %w", err)
			}
			return serve(cmd.Context(), name, opts)
		},
	}
	cmd.Flags().StringVar(&name, "provider", "", "the provider's exact `name`, such as shm, tcp, 'tcp;ofi_rxm' or sockets")
	cmd.Flags().StringVar(&bind, "bind", "127.0.0.1", "the local IP `address` on which endpoints listen")
	cmd.Flags().BoolVar(&opts.Threads, "threads", false, "test concurrent calls and blocking reads, in place of peek")
	cobra.CheckErr(cmd.MarkFlagRequired("provider"))
	return cmd
}

func serve(ctx context.Context, name string, opts libfabric.Options) error {
	replies, err := takeStdout()
	if err != nil {
		return err
	}
	provider, err := libfabric.New(name, opts)
	if err != nil {
		return err
	}
	defer provider.Close()
	return worker.Serve(ctx, provider, provider.Hello(), os.Stdin, replies)
}

// takeStdout returns standard output, and sends whatever C code prints to standard error.
func takeStdout() (*os.File, error) {
	fd, err := unix.Dup(unix.Stdout)
	if err != nil {
		return nil, fmt.Errorf("standard output: %w", err)
	}
	return os.NewFile(uintptr(fd), "stdout"), unix.Dup2(unix.Stderr, unix.Stdout)
}
