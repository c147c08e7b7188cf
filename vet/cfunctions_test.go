package vet

import (
	"strings"
	"testing"
)

func effectsInC(text string) map[string][]effect {
	c, all := &checker{cFunctions: map[string]cFunction{}}, map[string][]effect{}
	c.readC(text)
	for name, fn := range c.cFunctions {
		for i := range fn.parameters {
			e, _ := c.effectOfCText(name, i, borrows, cCallDepth)
			all[name] = append(all[name], e)
		}
	}
	return all
}

// To follow each of these calls afresh would take 300 to the fourth power steps.
func TestAFunctionOfCIsReadOnceHoweverOftenItIsCalled(t *testing.T) {
	if got := effectsInC("void walk(char *p) {" + strings.Repeat("walk(p);", 300) + "}")["walk"][0]; got != borrows {
		t.Errorf("the effect is %d, want %d", got, borrows)
	}
}

func TestABraceInACharacterLiteralEndsNoFunction(t *testing.T) {
	if got := effectsInC(`void f(char *p) { if (*p == '}') return; saved = p; }`)["f"][0]; got != handsOn {
		t.Errorf("the effect is %d, want %d", got, handsOn)
	}
}

func FuzzReadC(f *testing.F) {
	f.Add("static void keep(char *s, int n[2]) { /* } */ saved = s; }\nint use(const char *p) { if (p) return strlen(p); keep(p, 0); }")
	f.Add("void f(void) { char c = '}'; puts(\"\\\"{\"); } // g(x) {")
	f.Add("f(a,) { (a)(a), free")
	f.Fuzz(func(t *testing.T, text string) {
		for name, effects := range effectsInC(text) {
			for _, e := range effects {
				if e == releases { // Only C.free itself may count as that, since a fix deletes such calls.
					t.Errorf("%s is taken to be free", name)
				}
			}
		}
	})
}
