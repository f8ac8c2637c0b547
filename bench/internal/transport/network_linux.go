package transport

import (
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// The peers' tools listen on every interface, so they run only where there is none but lo.

// isolated reports whether this process's network has only a loopback interface, and brings that up.
func isolated() bool {
	interfaces, err := net.Interfaces()
	if err != nil || len(interfaces) != 1 || interfaces[0].Flags&net.FlagLoopback == 0 {
		return false
	}
	return interfaces[0].Flags&net.FlagUp != 0 || bringUp(interfaces[0].Name) == nil
}

func bringUp(name string) error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq(name)
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

// ownNetwork gives a child a new network namespace. A user namespace makes that possible for any user.
func ownNetwork() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
}

func listening(port int) bool {
	sockets, _ := os.ReadFile("/proc/self/net/tcp")
	return strings.Contains(string(sockets), fmt.Sprintf(":%04X 00000000:0000 0A", port))
}
