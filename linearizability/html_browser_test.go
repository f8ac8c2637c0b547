package linearizability_test

import (
	"context"
	"encoding/json"
	"fmt"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// rendered is what a browser made of a page.
type rendered struct {
	Verdict, Name, Text string
	Columns, Guilty     []string
	// Foreign counts elements that the page never makes itself.
	Foreign int
	// Clipped are the lines of text that do not fit their card.
	Clipped                       []string
	OverlappingCards, DeadLinks   int
	Arrows                        int
	FindingAbove, GuiltyStandsOut bool
	Bars                          []struct{ Top, Bottom float64 }
}

// The page allows no script, so a second page holds it in a frame and measures it.
const measuringPage = `<!doctype html><meta charset="utf-8"><pre></pre><script>
function measure(frame) {
	const page = frame.contentDocument, all = selector => [...page.querySelectorAll(selector)];
	const box = element => element.getBoundingClientRect(), cards = all(".card").map(box);
	const fill = selector => frame.contentWindow.getComputedStyle(all(selector)[0]).backgroundColor;
	document.querySelector("pre").textContent += JSON.stringify({id: frame.id, page: {
		Verdict: all("#verdict")[0].innerText, Name: all("#name")[0].innerText, Text: page.body.innerText,
		Columns: all(".head b").map(e => e.innerText), Guilty: all(".row.guilty .label").map(e => e.innerText),
		Foreign: all("script, img, link, iframe, [onerror], [onmouseover]").length,
		Clipped: all(".card div").filter(e => e.scrollWidth > e.clientWidth).map(e => e.innerText),
		OverlappingCards: cards.filter((card, i) => i > 0 && card.top < cards[i - 1].bottom).length,
		DeadLinks: all("a").filter(a => !page.querySelector(a.getAttribute("href"))).length,
		Arrows: all(".arrow").length,
		FindingAbove: box(all(".finding")[0]).bottom < box(all("main")[0]).top,
		GuiltyStandsOut: fill(".guilty .card") != fill(".card"),
		Bars: all(".bar path").map(e => ({Top: box(e).top, Bottom: box(e).bottom})),
	}}) + "\n";
}</script>`

func renderInChromium(t *testing.T, pages map[string]string) map[string]rendered {
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("the timeline is not tested in a browser: no chromium on PATH")
	}
	dir, outer := t.TempDir(), measuringPage
	for id, page := range pages {
		outer += fmt.Sprintf(`<iframe id="%s" width="1280" onload="measure(this)" srcdoc="%s"></iframe>`, id, html.EscapeString(page))
	}
	path := filepath.Join(dir, "measure.html")
	require.NoError(t, os.WriteFile(path, []byte(outer), 0o600))

	args := []string{
		"--headless", "--disable-gpu", "--no-first-run", "--user-data-dir=" + dir, "--dump-dom",
		"--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // Chromium refuses to sandbox root
	}
	ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
	defer cancel()
	browser := exec.CommandContext(ctx, chromium, append(args, path)...)
	var stderr strings.Builder
	browser.Env, browser.Stderr, browser.WaitDelay = append(os.Environ(), "HOME="+dir), &stderr, 10*time.Second
	dom, err := browser.Output()
	require.NoError(t, err, stderr.String())

	report := regexp.MustCompile(`(?s)<pre>(.*?)</pre>`).FindSubmatch(dom)
	require.NotNil(t, report, "%s", dom)
	results := map[string]rendered{}
	for line := range strings.Lines(html.UnescapeString(string(report[1]))) {
		var result struct {
			ID   string
			Page rendered
		}
		require.NoError(t, json.Unmarshal([]byte(line), &result))
		results[result.ID] = result.Page
	}
	require.Len(t, results, len(pages))
	return results
}

func TestHTMLInABrowser(t *testing.T) {
	const markup = `<img src=x onerror=alert(1)>`
	timed, err := os.ReadFile("internal/timeline/testdata/release.jsonl")
	require.NoError(t, err)
	pages := renderInChromium(t, map[string]string{
		"timed": pageOf(t, "release.jsonl", string(timed)),
		"long":  pageOf(t, "long.jsonl", pageTraffic(500, 250)),
		"markup": pageOf(t, "</title><script>1</script>", strings.NewReplacer(
			`"A"`, `"`+markup+`"`,
			`"op":"send"`, `"op":"send","thread":"<script>","note":"\" onmouseover=\"1\u202e"`,
		).Replace(pageTraffic(1, 1))),
	})
	for id, page := range pages {
		assert.Equal(t, "violation", page.Verdict, id)
		assert.True(t, page.FindingAbove && page.GuiltyStandsOut, id)
		assert.Empty(t, page.Clipped, id)
		assert.Zero(t, page.Foreign+page.OverlappingCards+page.DeadLinks, id)
	}

	assert.Equal(t, []string{"1003"}, pages["long"].Guilty)

	page := pages["markup"]
	assert.Equal(t, "</title><script>1</script>", page.Name)
	assert.Equal(t, []string{markup, "B"}, page.Columns)
	assert.Contains(t, page.Text, `" onmouseover="1\u202e`)

	page = pages["timed"]
	assert.Equal(t, []string{"client-1", "client-2", "server"}, page.Columns)
	assert.Equal(t, 3, page.Arrows)
	overlap := func(row, later int) bool { return page.Bars[later].Top <= page.Bars[row].Bottom }
	assert.True(t, overlap(4, 5), "the first two sends")
	assert.False(t, overlap(3, 4), "the receive and the first send")
}
