package vet

import (
	"go/ast"
	"go/types"
	"os"
	"regexp"
	"slices"
	"strings"
)

// A cFunction is the text of a C function that the package itself defines.
type cFunction struct {
	parameters []string
	body       string
	effects    map[cUse]effect // It holds what has been worked out, since a body may call another many times.
}

// A cUse is one question about a cFunction.
type cUse struct {
	parameter, depth int
	usual            effect
}

// cCallDepth is how many calls deep an argument is followed in C.
const cCallDepth = 3

var (
	// The C library's functions that are done with their arguments when they return.
	borrowers = regexp.MustCompile(`^(Go(String|StringN|Bytes)|mem(cpy|move|set|cmp|chr)|str(n?(len|cpy|cat|cmp|casecmp|dup)|r?chr|str|to[dfl]|toul)|` +
		`(f|s|sn)?printf|f?puts|f?open|f?read|f?write|(get|set|unset)env|ato[ifl]|system|perror|unlink|remove|rename|access|l?stat|(ch|mk|rm|open)dir|dl(open|sym)|getcwd|gethostname)$`)
	// These words in a function's name say that it takes its argument, or that it may keep it.
	takers  = regexp.MustCompile(`free|destroy|delete|release|dealloc|realloc|dispose|adopt|putenv|openlog|strtok|setv?buf|\b(take[sn]?|own(s|ed|er|ership)?|consume|give|steal|transfer)\b`)
	keepers = regexp.MustCompile(`\b(set|add|put|push|append|insert|register|attach|bind|store|keep|retain|hold|remember|save|enqueue|submit|post|async|wrap|static|nocopy|result)\b`)

	wordBreak   = regexp.MustCompile(`([a-z0-9])([A-Z])|_`)
	cComment    = regexp.MustCompile(`(?s)/\*.*?\*/|//[^\n]*|"(\\.|[^"\\\n])*"|'(\\.|[^'\\\n])'`)
	cDefinition = regexp.MustCompile(`(\w+)\s*\(([^(){};]*)\)\s*\{`)
	cToken      = regexp.MustCompile(`\w+|[=!<>]=|->|\S`)
)

// effectOfCCall says what a C function does with its ith argument. Types do not
// tell, so it goes by the function's text if that is at hand, and else by its name.
func (c *checker) effectOfCCall(call *ast.CallExpr, i int) effect {
	parsed := c.cCalls[call]
	if parsed.name == "free" {
		return releases
	}
	if borrowers.MatchString(parsed.name) {
		// Such as strcpy return their first argument.
		returnsIt := i == 0 && !strings.HasSuffix(parsed.name, "dup") && (strings.HasPrefix(parsed.name, "str") || strings.HasPrefix(parsed.name, "mem"))
		if returnsIt && isReference(c.TypesInfo.TypeOf(call)) && c.effectOf(c.carry(carrier{expr: call}, false)) != borrows {
			return handsOn
		}
		return borrows
	}
	usual := c.usualEffect(call, i)
	if e, ok := c.effectOfCText(parsed.name, i, usual, cCallDepth); ok {
		return e
	}
	return max(effectOfCName(parsed.name), usual)
}

// usualEffect says what a function of which nothing is known does with its ith argument.
// A C string is usually only read. Plain memory may as well be a context or a buffer to keep.
func (c *checker) usualEffect(call *ast.CallExpr, i int) effect {
	args := c.arguments(call)
	// A function pointer is a destructor or a callback, either of which outlives the call.
	if slices.ContainsFunc(args, c.isCFunction) {
		return mayKeep
	}
	arg := c.unconverted(args[i])
	origin, _ := c.unconverted(c.definition(arg)).(*ast.CallExpr)
	switch name := c.cCalls[origin].name; {
	case name == "CString",
		name == "CBytes" && !isReference(c.TypesInfo.TypeOf(call)),
		name == "" && strings.HasSuffix(c.TypesInfo.TypeOf(arg).String(), "._Ctype_char"),
		c.isCopiedOut(c.variable(arg)):
		return borrows
	}
	return mayKeep
}

func effectOfCName(name string) effect {
	switch words := strings.ToLower(wordBreak.ReplaceAllString(name, "$1 $2")); {
	case takers.MatchString(words):
		return handsOn
	case keepers.MatchString(words):
		return mayKeep
	}
	return borrows
}

func (c *checker) isCFunction(e ast.Expr) bool {
	t := c.TypesInfo.TypeOf(e)
	return t != nil && (t.Underlying().String() == "*[0]byte" || strings.Contains(types.ExprString(e), "_Cfpvar_fp_"))
}

// isCopiedOut reports whether the last thing done with v is to copy it to Go, as with a buffer for a result.
func (c *checker) isCopiedOut(v *types.Var) bool {
	reads := c.reads[place{root: v}]
	if len(reads) == 0 {
		return false
	}
	user, _ := c.parent[c.carry(carrier{expr: reads[len(reads)-1]}, false).expr].(*ast.CallExpr)
	return slices.Contains([]string{"GoString", "GoStringN", "GoBytes"}, c.cCalls[user].name)
}

// effectOfCText reads what a function does with its ith parameter, and follows it
// into depth others. It reports false if the package does not define the function.
func (c *checker) effectOfCText(name string, i int, usual effect, depth int) (effect, bool) {
	fn, ok := c.definedInC()[name]
	if !ok || i >= len(fn.parameters) {
		return 0, false
	}
	use := cUse{i, depth, usual}
	if _, known := fn.effects[use]; !known {
		fn.effects[use] = c.effectOfCBody(name, fn, use)
	}
	return fn.effects[use], true
}

func (c *checker) effectOfCBody(name string, fn cFunction, use cUse) effect {
	type openCall struct {
		name     string
		argument int
	}
	var open []openCall
	var isStoring bool
	most, parameter := borrows, fn.parameters[use.parameter]
	tokens := append(cToken.FindAllString(fn.body, -1), "")
	for at, token := range tokens {
		switch token {
		case "(":
			open = append(open, openCall{name: tokens[at-1]})
		case ")":
			open = open[:max(len(open)-1, 0)]
		case ",":
			if len(open) > 0 {
				open[len(open)-1].argument++
			}
		case "=", "return", ";":
			isStoring = token != ";"
		case "free", "SQLITE_STATIC":
			if tokens[at+1] != "(" {
				return handsOn
			}
		case parameter:
			if slices.Contains([]string{"[", "->", "==", "!=", "?"}, tokens[at+1]) || tokens[at-1] == "*" || tokens[at-1] == "->" {
				continue
			}
			if len(open) == 0 || !isCName(open[len(open)-1].name) {
				if isStoring {
					return handsOn
				}
			} else if callee := open[len(open)-1]; !borrowers.MatchString(callee.name) && !slices.Contains([]string{"if", "while", "for", "sizeof", "assert"}, callee.name) {
				e := max(effectOfCName(callee.name), use.usual)
				if use.depth > 0 {
					if read, ok := c.effectOfCText(callee.name, callee.argument, use.usual, use.depth-1); ok {
						e = read
					}
				}
				most = max(most, e)
			}
		}
	}
	// A body that does nothing with its parameter may be a stub, so then its name counts.
	if most == borrows && (!slices.Contains(tokens, parameter) || strings.Contains(fn.body, "(void)"+parameter)) {
		most = effectOfCName(name)
	}
	return most
}

func isCName(token string) bool {
	first := token[0] | 0x20
	return token != "return" && (token[0] == '_' || 'a' <= first && first <= 'z')
}

// definedInC returns the functions of the package's preambles and C files. It
// passes over the amalgamated source of a whole library.
func (c *checker) definedInC() map[string]cFunction {
	if c.cFunctions != nil {
		return c.cFunctions
	}
	c.cFunctions = map[string]cFunction{}
	for _, file := range c.Files {
		if s := c.source(file); s.importC != nil {
			c.readC(s.preamble)
		}
	}
	for _, name := range c.OtherFiles {
		if strings.HasSuffix(name, ".c") || strings.HasSuffix(name, ".h") {
			if text, err := os.ReadFile(name); err == nil && len(text) < 256<<10 {
				c.readC(string(text))
			}
		}
	}
	return c.cFunctions
}

func (c *checker) readC(text string) {
	text = cComment.ReplaceAllString(text, " ")
	for {
		match := cDefinition.FindStringSubmatchIndex(text)
		if match == nil {
			return
		}
		end := match[1]
		for depth := 1; depth > 0 && end < len(text); end++ {
			switch text[end] {
			case '{':
				depth++
			case '}':
				depth--
			}
		}
		fn := cFunction{body: text[match[1]-1 : end], effects: map[cUse]effect{}}
		for parameter := range strings.SplitSeq(text[match[4]:match[5]], ",") {
			parameter, _, _ = strings.Cut(parameter, "[")
			tokens := cToken.FindAllString("void "+parameter, -1)
			fn.parameters = append(fn.parameters, tokens[len(tokens)-1])
		}
		c.cFunctions[text[match[2]:match[3]]] = fn
		text = text[end:]
	}
}
