package chart

import "math"

// Axis runs from its first tick to its last.
type Axis struct {
	Title string
	Log   bool
	Ticks []float64
	Label func(tick float64) string
}

// share returns how far along the axis a value lies, from 0 to 1.
func (a Axis) share(value float64) float64 {
	first, last := a.Ticks[0], a.Ticks[len(a.Ticks)-1]
	if a.Log {
		return math.Log(value/first) / math.Log(last/first)
	}
	return (value - first) / (last - first)
}

// LogTicks returns the powers of ten that enclose a positive range.
func LogTicks(least, most float64) []float64 {
	ticks := []float64{math.Pow(10, math.Floor(math.Log10(least)))}
	for last := ticks[0]; len(ticks) < 2 || last < most; {
		last *= 10
		ticks = append(ticks, last)
	}
	return ticks
}

// LinearTicks returns round numbers from zero up to a positive value, or just beyond.
func LinearTicks(most float64) []float64 {
	const mostSteps = 8
	decade := math.Pow(10, math.Floor(math.Log10(most/mostSteps)))
	var step float64
	for _, factor := range []float64{1, 2, 5, 10} {
		if step = factor * decade; step*mostSteps >= most {
			break
		}
	}
	ticks := make([]float64, int(math.Ceil(most/step))+1)
	for i := range ticks {
		ticks[i] = float64(i) * step
	}
	return ticks
}
