//go:build !linux

package hook

import "os"

func locked(*os.File) bool { return false }
