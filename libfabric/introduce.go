//go:build libfabric

package libfabric

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/ofispec/ofispec/internal/binding"
	"github.com/ofispec/ofispec/ofi"
)

// introductionTimeout bounds the wait for a peer that lives and does not run, such as one in a debugger.
const introductionTimeout = 30 * time.Second

// introduce puts this endpoint and each live one into the other's address vector.
// A provider can name or filter a message's source only if it knew the sender beforehand.
//
// Each endpoint publishes its address before it looks for others, so of two that open at once, one sees the other.
func (e *endpoint) introduce() error {
	dir := e.provider.directory
	address, err := e.Address()
	if err != nil {
		return err
	}
	if err := errors.Join(e.AddPeer(e.name, address), dir.entry(e.name).write(addressFile, address)); err != nil {
		return err
	}
	names, err := namesIn(string(dir))
	if err != nil {
		return err
	}
	var called []ofi.Addr
	for _, name := range names {
		if name == e.name {
			continue
		}
		known, err := e.learn(name)
		if known {
			called, err = append(called, name), os.WriteFile(e.callOn(name), nil, 0o666)
		}
		if err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), introductionTimeout)
	defer cancel()
	for _, name := range called {
		if err := binding.Await(ctx, func() (bool, error) {
			_, err := os.Stat(e.callOn(name))
			return errors.Is(err, fs.ErrNotExist) || dir.entry(name).gone(), nil
		}); err != nil {
			return fmt.Errorf("%q did not take the address of %q: %w", name, e.name, err)
		}
	}
	return nil
}

// callOn returns the file by which this endpoint asks another to learn its address. The other deletes it when it has.
func (e *endpoint) callOn(name ofi.Addr) string {
	return e.provider.directory.entry(name).path(callersDir, fileName(e.name))
}

// answerCallers learns the addresses of the endpoints that wait for that. A caller that it fails gives up, and reports it.
func (e *endpoint) answerCallers() {
	own := e.provider.directory.entry(e.name)
	callers, _ := namesIn(own.path(callersDir))
	for _, name := range callers {
		if _, err := e.learn(name); err == nil {
			_ = os.Remove(own.path(callersDir, fileName(name)))
		}
	}
}

// learn adds the named endpoint to the address vector, if it is connectionless and lives.
func (e *endpoint) learn(name ofi.Addr) (bool, error) {
	peer := e.provider.directory.entry(name)
	address, err := peer.read(addressFile)
	if address == "" || peer.gone() {
		return false, err
	}
	if err := e.AddPeer(name, address); err != nil {
		return false, err
	}
	return true, nil
}
