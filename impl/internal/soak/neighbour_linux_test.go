package soak

import (
	"context"
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/ofi"
)

// neighbour is a second initiator. It adds to a region of its own, on a page of the one that closes.
type neighbour struct {
	*child
	word ofi.Region
}

func startNeighbour(t *testing.T, p *party, o orders) *neighbour {
	word, err := p.ep.(ofi.RMA).Register(p.memory[neighbourAt:][:8], ofi.Register{Access: readWrite})
	require.NoError(t, err)
	o.Neighbour = word.Remote().Key
	return &neighbour{startChild(t, o), word}
}

// adds returns a test of whether it has since added twice, and so has checked an answer.
func (n *neighbour) adds() func() bool {
	sum := func() uint64 {
		var word [8]byte
		require.NoError(n.t, n.word.Look(word[:], 0))
		return binary.NativeEndian.Uint64(word[:])
	}
	before := sum()
	return func() bool { return sum() >= before+2 }
}

func addForever(o orders) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*hangAfter)
	defer cancel()
	provider, err := o.provider()
	if err != nil {
		return err
	}
	ep, err := provider.Open("neighbour", oneSided)
	if err != nil {
		return err
	}
	fmt.Print(".")
	var entry [1]ofi.Entry
	for sum := uint64(0); ; sum++ {
		if err := ep.(ofi.Atomics).Atomic(ofi.Atomic{To: survivorName, At: ofi.Remote{Key: o.Neighbour}, Fn: ofi.FetchSum, Operand: 1}); err != nil {
			return err
		}
		if _, err := ep.Read(ctx, entry[:]); err != nil {
			return err
		}
		if entry[0].Err != ofi.OK || entry[0].Old.Value != sum {
			return fmt.Errorf("the neighbour's sum %d has failed, or one was lost or repeated: %+v", sum, entry[0])
		}
	}
}
