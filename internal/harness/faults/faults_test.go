package faults

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ofispec/ofispec/history"
	"github.com/ofispec/ofispec/ofi"
	"github.com/ofispec/ofispec/refmodel"
	"github.com/ofispec/ofispec/refmodel/sim"
)

// That each fault is caught, and by its own rule, is tested in package proptest.

func TestEachFaultCanBeNamedAndJudged(t *testing.T) {
	names := map[string]bool{}
	for _, fault := range All() {
		assert.False(t, names[fault.Name], "%s is listed twice", fault.Name)
		assert.False(t, fault.Rule.StrictOnly() && fault.Profile != history.Strict, "%s breaks no rule of its profile", fault.Name)
		names[fault.Name] = true
	}
}

func TestOptionalInterfacesPassThrough(t *testing.T) {
	for _, fault := range All() {
		t.Run(fault.Name, func(t *testing.T) {
			wrapped := fault.Wrap(sim.New(refmodel.Strict(), 0)).(*provider)
			ep, err := wrapped.Open("A", ofi.Config{})
			require.NoError(t, err)
			buf, err := ep.(ofi.Allocator).Alloc(8, ofi.PersistentMemory)
			require.NoError(t, err)
			assert.NoError(t, ep.(ofi.Allocator).Free(buf))

			_, err = wrapped.Recover("A")
			assert.ErrorIs(t, err, ofi.ErrInvalid, "A is still alive")
			require.NoError(t, wrapped.Crash("A"))
			_, err = wrapped.Recover("A")
			assert.NoError(t, err)
			assert.NoError(t, wrapped.Discard("A"))
		})
	}
}

func TestAPlainProviderLacksThem(t *testing.T) {
	plain := struct{ ofi.Provider }{sim.New(refmodel.Strict(), 0)}
	wrapped := All()[0].Wrap(plain).(*provider)
	wrapped.Settle()
	_, err := wrapped.Recover("A")
	assert.ErrorIs(t, err, ofi.ErrUnsupported)
	assert.ErrorIs(t, wrapped.Discard("A"), ofi.ErrUnsupported)
	assert.ErrorIs(t, wrapped.Crash("A"), ofi.ErrUnsupported)
}
