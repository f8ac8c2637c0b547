package main

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ofispec/ofispec/internal/printable"
	"github.com/ofispec/ofispec/internal/specs/tlc"
	"github.com/ofispec/ofispec/internal/specs/userspec"
)

// isUserSpec tells a file from the name of one of our models.
func isUserSpec(arg string) bool { return strings.HasSuffix(arg, userspec.Extension) }

func (flags *tlcFlags) checkUserSpec(ctx context.Context, cmd *cobra.Command, args []string) error {
	switch {
	case len(args) > 1:
		return errors.New("give one .tla file and nothing else: its modules are found beside it, and --config names its configuration")
	case flags.lock != "":
		return errors.New("--write-lock applies only to the built-in models")
	case flags.workers < 1:
		return errors.New("--workers must be at least 1")
	}
	s, err := userspec.Load(args[0], flags.config)
	if err != nil {
		return err
	}
	settings := flags.settings
	if cmd.Flags().Changed("profile") {
		settings = append(settings, "Profile="+flags.profile)
	}
	for _, setting := range settings {
		if err := s.Set(setting); err != nil {
			return err
		}
	}
	tool, err := tlc.Find(flags.jar)
	if err != nil {
		return err
	}
	progress, done := tlcProgress(cmd, printable.Text(args[0]))
	report, err := s.Check(ctx, tool, flags.workers, progress)
	done()
	if err != nil {
		return err
	}
	if !flags.json {
		report.Write(cmd.OutOrStdout())
	} else if err := json.NewEncoder(cmd.OutOrStdout()).Encode(report); err != nil {
		return err
	}
	return exitWith(report.Verdict)
}
