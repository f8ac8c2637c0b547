package transport

import (
	"context"
	"errors"
	"os/exec"
	"time"

	"github.com/ofispec/ofispec/ofi"
)

// death kills a peer that owes this side an entry, while this side sleeps in Read.
func (s *side) death() ([]float64, error) {
	follower := s.job
	follower.Work = victim
	args := follower.command(false)
	cmd := exec.Command(args[0], args[1:]...)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	s.meet()
	s.send(nil, &ofi.Send{To: s.peer, Level: ofi.LevelMatch})
	killed := make(chan time.Time, 1)
	time.AfterFunc(5*time.Millisecond, func() {
		killed <- time.Now()
		check(cmd.Process.Kill())
	})
	_, err := s.ep.Read(context.Background(), s.entries[:])
	elapsed := time.Since(<-killed)
	_ = cmd.Wait() // it reports the kill
	if err == nil && s.entries[0].Err != ofi.ErrPeerGone {
		err = errors.New("the send to a killed peer did not fail")
	}
	return []float64{float64(elapsed)}, err
}
