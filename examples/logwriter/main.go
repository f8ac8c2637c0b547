// Logwriter appends records to a file, and loses none when it is killed.
//
// A send at level commit succeeds once the server has called Commit, which it
// does after an fsync of the file and of its directory: that record survives a
// power cut. A send at level persistent succeeds sooner, once the record lies in
// the server's persistent buffer: it survives the death of the server, and a
// successor recovers it.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/ofispec/ofispec/examples/internal/twin"
	"github.com/ofispec/ofispec/ofi"
)

const (
	recordSize = 64
	groupSize  = 3 // records that share one fsync
)

func main() { twin.Program{Server: server, Client: client}.Main() }

func logPath(side twin.Side) string { return filepath.Join(side.Dir, "log") }

// fsync is a variable so that a test can see what reaches the disk.
var fsync = (*os.File).Sync

// createLog makes the log if there is none. The fsync of a file does not cover its
// name, which lies in its directory; and that directory is new too, so its name needs
// the same. Even a log that exists may be one whose maker died before doing this.
func createLog(path string) error {
	dir := filepath.Dir(path)
	return errors.Join(appendDurably(path, nil), syncDir(dir), syncDir(filepath.Dir(dir)))
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(fsync(dir), dir.Close())
}

func appendDurably(path string, records []byte) error {
	log, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = log.Write(records)
	return errors.Join(err, fsync(log), log.Close())
}

func server(ctx context.Context, side twin.Side) error {
	if err := createLog(logPath(side)); err != nil {
		return err
	}
	memory, err := side.Endpoint.(ofi.Allocator).Alloc(groupSize*recordSize, ofi.PersistentMemory)
	for err == nil {
		err = logGroup(ctx, side, memory)
	}
	return err
}

// logGroup reposts the buffers, which gives up the records in them. The group before is on disk by then.
func logGroup(ctx context.Context, side twin.Side, memory []byte) error {
	slot := func(id ofi.Context) []byte { return memory[(id-1)*recordSize:][:recordSize] }
	for id := ofi.Context(1); id <= groupSize; id++ {
		if err := side.Recv(slot(id), ofi.Recv{Context: id, Persistent: true}); err != nil {
			return err
		}
	}
	var records []byte
	var receipts []ofi.Receipt
	for range groupSize {
		entry, err := side.NextOK(ctx)
		if err != nil {
			return err
		}
		records, receipts = append(records, slot(entry.Context)[:entry.Len]...), append(receipts, entry.Receipt)
	}
	if err := appendDurably(logPath(side), records); err != nil {
		return err
	}
	for _, receipt := range receipts {
		if err := side.Commit(receipt); err != nil {
			return err
		}
	}
	return nil
}

// recoverLog is what a successor runs first. The server may have died between
// its fsync and its repost, so a record may be in the file already.
func recoverLog(store ofi.Recoverer, path string) error {
	found, err := store.Recover("server")
	if err != nil {
		return err
	}
	if err := createLog(path); err != nil {
		return err
	}
	logged, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var missing []byte
	for _, record := range found {
		if !bytes.Contains(logged, record.Data) {
			missing = append(missing, record.Data...)
		}
	}
	if err := appendDurably(path, missing); err != nil {
		return err
	}
	return store.Discard("server")
}

// write sends the numbered records, and waits until all have reached the level.
func write(ctx context.Context, side twin.Side, level ofi.Level, numbers ...ofi.Context) error {
	for _, n := range numbers {
		if err := side.Send(fmt.Appendf(nil, "<record %d>", n), ofi.Send{To: "server", Context: n, Level: level}); err != nil {
			return err
		}
	}
	for range numbers {
		if _, err := side.NextOK(ctx); err != nil {
			return err
		}
	}
	return nil
}

func client(ctx context.Context, side twin.Side) error {
	for _, step := range []struct {
		name string
		do   func() error
	}{
		{"3 committed", func() error { return write(ctx, side, ofi.LevelCommit, 1, 2, 3) }},
		{"2 persistent", func() error { return write(ctx, side, ofi.LevelPersistent, 4, 5) }},
		{"server killed", side.KillServer},
		{"recovered", func() error { return recoverLog(side.Provider, logPath(side)) }},
	} {
		if err := step.do(); err != nil {
			return err
		}
		logged, err := os.ReadFile(logPath(side))
		if err != nil {
			return err
		}
		fmt.Printf("%-14s %s\n", step.name+":", logged)
	}
	return nil
}
