//go:build !unix

package conform

import "os/exec"

func runInGroup(cmd *exec.Cmd) error { return cmd.Run() }
