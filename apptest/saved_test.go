package apptest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/ofispec/ofispec/ofi"
)

// closeAfter sends at a level, and closes when the entry comes.
func closeAfter(level ofi.Level) func(ofi.Provider) error {
	return pair(ofi.Config{}, func(a, b ofi.Endpoint) error {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		err := errors.Join(recv(b, make([]byte, 1), ofi.Recv{}), send(a, []byte("x"), ofi.Send{To: "b", Level: level}))
		next(a)
		entries := make([]ofi.Entry, 1)
		err = errors.Join(err, a.Close())
		if n, _ := b.Read(ctx, entries); n == 0 || entries[0].Err != ofi.OK {
			return errors.New("lost")
		}
		return err
	})
}

var onlyFriendly = []Option{Runs(1)}

func TestAFailureIsSavedAndReplayed(t *testing.T) {
	path := filepath.Join(t.TempDir(), savedPath(t.Name()))
	require.NoError(t, test(t, closeAfter(ofi.LevelInject), path, onlyFriendly))
	require.NoDirExists(t, filepath.Dir(path))

	found := test(t, closeAfter(ofi.LevelInject), path, nil)
	require.ErrorContains(t, found, "Saved in "+path)
	_, story, _ := strings.Cut(found.Error(), "What happened")
	story, _, _ = strings.Cut(story, "Found in")
	require.Contains(t, story, "a's send #1 was still at its sender when a closed")
	for range 5 {
		require.ErrorContains(t, test(t, closeAfter(ofi.LevelInject), path, onlyFriendly), story+"This is the failure saved in")
	}
	require.NoError(t, test(t, closeAfter(ofi.LevelTransmit), path, nil))
}

func replayText(t *testing.T, text string) error {
	path := filepath.Join(t.TempDir(), "saved.json")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o666))
	return test(t, closeAfter(ofi.LevelInject), path, onlyFriendly)
}

func fixture() string { return string(must(os.ReadFile("testdata/v1.json"))) }

func TestVersion1Replays(t *testing.T) {
	for _, text := range []string{
		fixture(), "\ufeff" + fixture(), strings.ReplaceAll(fixture(), "\n", "\r\n"), strings.TrimSpace(fixture()), fixture() + "\n\n",
		must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(fixture())),
	} {
		assert.Regexp(t, "^error: lost", replayText(t, text))
	}
}

func TestAnotherFailureIsNotTakenForTheSavedOne(t *testing.T) {
	assert.Regexp(t, `(?s)^error: lost.*which were saved for "error: late"`, replayText(t, strings.Replace(fixture(), "error: lost", "error: late", 1)))
}

func TestADamagedFileIsNamed(t *testing.T) {
	for text, says := range map[string]string{
		"":                     "damaged",
		fixture()[:60]:         "damaged",
		fixture() + fixture():  "damaged",
		"{}":                   "no version",
		`{"apptest":1}`:        `no "choices"`,
		`{"apptest":2,"x":[]}`: "version 2, which needs a newer",
		strings.Replace(fixture(), "delay", "dally", 1):        `unknown kind of choice "dally"`,
		strings.Replace(fixture(), `"nth"`, `"nht"`, 1):        `unknown field "nht"`,
		strings.Replace(fixture(), `"who": 1`, `"who": -1`, 1): "choice 1",
		`{"apptest":1,"choices":[{"pick":1}]}`:                 "choice 1",
	} {
		assert.Regexp(t, "cannot read the saved failure .*saved.json: .*"+says+".*restore it or delete it", replayText(t, text))
	}
}

func TestEachTestHasAFileOfItsOwn(t *testing.T) {
	paths := map[string]bool{}
	for _, name := range []string{"TestA/b", "TestA_b", "TestA/../b", "TestA/é", "TestA/è", strings.Repeat("x", 300), strings.Repeat("x", 301)} {
		path := savedPath(name)
		assert.Regexp(t, `^testdata/apptest/[\w-]{1,120}\.json$`, filepath.ToSlash(path))
		assert.False(t, paths[path], name)
		paths[path] = true
	}
}
