package templates

import (
	"context"
	"html"
	"io"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/a-h/templ"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	tableast "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer"
	htmlrenderer "github.com/yuin/goldmark/renderer/html"
	mdtext "github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// maxMarkdown bounds the work of parsing. Longer text is shown as it is.
const maxMarkdown = 64 << 10

// Markdown shows a model's words. HTML in them stays text, and an image becomes a link.
func Markdown(text string) templ.Component {
	if len(text) > maxMarkdown {
		return Verbatim(text)
	}
	return templ.ComponentFunc(func(_ context.Context, w io.Writer) error {
		return markdown().Convert([]byte(text), w)
	})
}

var markdown = sync.OnceValue(func() goldmark.Markdown {
	readsHTML := func(p util.PrioritizedValue) bool {
		return p.Value == any(parser.NewHTMLBlockParser()) || p.Value == any(parser.NewRawHTMLParser())
	}
	return goldmark.New(
		goldmark.WithParser(parser.NewParser(
			parser.WithBlockParsers(slices.DeleteFunc(parser.DefaultBlockParsers(), readsHTML)...),
			parser.WithInlineParsers(slices.DeleteFunc(parser.DefaultInlineParsers(), readsHTML)...),
			parser.WithParagraphTransformers(parser.DefaultParagraphTransformers()...),
			parser.WithASTTransformers(util.Prioritized(tables{}, 0)),
		)),
		goldmark.WithExtensions(extension.Strikethrough,
			extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute))),
		goldmark.WithRendererOptions(htmlrenderer.WithHardWraps(), renderer.WithNodeRenderers(util.Prioritized(links{}, 0))),
	)
})

// shortCell is the length, in bytes of Markdown, up to which a cell stays on one line: an amount, a date or a reference.
const shortCell = 28

// tables lets a wide table scroll sideways, also by keyboard, rather than split its short cells.
type tables struct{}

func (tables) Transform(document *ast.Document, _ mdtext.Reader, _ parser.Context) {
	_ = ast.Walk(document, func(node ast.Node, _ bool) (ast.WalkStatus, error) { // it returns only our own errors
		switch node.Kind() {
		case tableast.KindTable:
			node.SetAttributeString("tabindex", "0")
		case tableast.KindTableCell:
			if lines := node.Lines(); lines.Len() > 0 && lines.At(0).Stop-lines.At(0).Start <= shortCell {
				node.SetAttributeString("class", "nowrap")
			}
		}
		return ast.WalkContinue, nil
	})
}

// links draws links and images. Only the web and email can be linked to.
type links struct{}

func (l links) RegisterFuncs(r renderer.NodeRendererFuncRegisterer) {
	r.Register(ast.KindLink, l.render)
	r.Register(ast.KindImage, l.render)
	r.Register(ast.KindAutoLink, l.render)
}

func (links) render(w util.BufWriter, source []byte, node ast.Node, entering bool) (ast.WalkStatus, error) {
	var target, label []byte
	switch n := node.(type) {
	case *ast.Link:
		target = n.Destination
	case *ast.Image:
		target = n.Destination
	case *ast.AutoLink:
		target, label = n.URL(source), n.Label(source)
	}
	href := string(util.URLEscape(target, true))
	if !node.HasChildren() && label == nil {
		label = target
	}
	open, end := "", ""
	if u, err := url.Parse(href); err == nil && slices.Contains([]string{"http", "https", "mailto"}, strings.ToLower(u.Scheme)) {
		open, end = `<a href="`+html.EscapeString(href)+`" target="_blank" rel="noopener noreferrer nofollow">`, "</a>"
	}
	text := end
	if entering {
		text = open + html.EscapeString(string(label))
	}
	_, err := w.WriteString(text)
	return ast.WalkContinue, err
}
