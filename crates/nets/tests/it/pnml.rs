//! PNML and its dialects: what is read, and what is refused by name.

use quod_nets::Options;

use crate::formats::{covered, options};
use crate::try_read;

#[test]
fn pnml_pages_references_and_parallel_arcs() {
    let text = r#"<?xml version="1.0"?><pnml xmlns="x"><net id="n" type="ptnet"><page id="outer">
        <arc id="a" source="alias" target="t"><inscription><text> 2 </text></inscription></arc>
        <arc id="b" source="p-1" target="t"/><arc id="c" source="t" target="q"/>
        <toolspecific><place id="ghost"/></toolspecific>
        <page id="inner"><referencePlace id="alias" ref="p-1"/><transition id="t"/></page>
        <place id="p-1"><name><text>7</text></name><initialMarking><graphics/><text>8</text></initialMarking></place>
        <place id="q"/></page></net></pnml>"#;
    let read = |target, initial| try_read("a.pnml", text, &options(target, initial));
    assert_eq!(read("q >= 1", None).unwrap().net.places, ["p-1", "q"]);
    assert!(covered(&read("q >= 2, p-1 > 1", None).unwrap()) && !covered(&read("q >= 3", None).unwrap()));
    assert!(covered(&read("q >= 3", Some("p-1 = 9")).unwrap()));
    assert_eq!(read("r >= 1", None).unwrap_err().1, "in --target: the net has no place `r`");
}

/// The most tokens that `out` can hold, up to 9, in a net that also has the transition `t`.
fn most_on_out(body: &str) -> usize {
    let text = format!("<pnml><net id='n' type='P/T net'><transition id='t'/>{body}</net></pnml>");
    let reaches = |count: &usize| {
        let problem = try_read("a.pnml", &text, &options(&format!("out >= {count}"), None));
        covered(&problem.unwrap_or_else(|error| panic!("{body}: {error:?}")))
    };
    (1..10).take_while(reaches).count()
}

const ARCS: &str = "<arc source='in' target='t'/><arc source='t' target='out'/>";

#[test]
fn every_dialect_of_a_marking_is_read() {
    let forms = [
        "initialMarking='3'>",
        "initialMarking='3' invariant='&lt; inf' positionX='1'><type><text>dot</text><structure/></type>\
         <hlinitialMarking><text>(3'dot)</text><structure/></hlinitialMarking>",
        "><initialMarking>3</initialMarking>",
        "><initialMarking value='3'/>",
        "><initialMarking><text>+3</text></initialMarking>",
        "><initialMarking><text><![CDATA[ 3]]></text></initialMarking>",
        "><initialMarking><text>&#51;<!-- 4 --></text></initialMarking>",
        "><initialMarking><value>Default,3</value></initialMarking><capacity><value>0</value></capacity>",
        "><initialMarking><value>Red,0, Default,3</value></initialMarking>",
        "><initialMarking><token><value>Default</value><value>3</value></token></initialMarking>",
        "xmlns:p='x'><p:initialMarking><p:text>3</p:text></p:initialMarking>",
    ];
    for form in forms {
        assert_eq!(
            most_on_out(&format!("<place id='in' {form}</place><place id='out'/>{ARCS}")),
            3,
            "{form}"
        );
    }
}

#[test]
fn every_dialect_of_an_arc_is_read() {
    let out = "<arc source='t' target='out'/>";
    let cases = [
        (format!("<arc source='in' target='t' weight='2' inscription='[0,inf)' type='timed'/>{out}"), 3),
        (format!("<arc source='in' target='t' inscription='3'><type><text>Ordinary</text></type></arc>{out}"), 2),
        ("<inputArc source='in' target='t'/><outputArc source='t' target='out' inscription='1' weight='0'/>".into(), 0),
        ("<transportArc source='in' transition='t' target='out' weight='4'/>".into(), 4),
        (format!("{ARCS}<inhibitorArc source='out' target='t'/>"), 1),
        (format!("{ARCS}<arc source='out' target='t' type='tapnInhibitor' weight='4'/>"), 4),
        (format!("{ARCS}<arc source='out' target='t'><type value='inhibitor'/></arc>"), 1),
        (format!("{ARCS}<arc source='in' target='t'><arctype><text>reset</text></arctype></arc>"), 1),
        (format!("<arc source='in' target='t' type='read' weight='6'/>{out}"), 9),
        (format!("<arc source='in' target='t' type='test' weight='7'/>{out}"), 0),
    ];
    for (arcs, most) in cases {
        let places = "<place id='in' initialMarking='6'/><place id='out'/>";
        assert_eq!(most_on_out(&format!("{places}{arcs}")), most, "{arcs}");
    }
}

#[test]
fn a_capacity_stops_the_transition_that_would_pass_it() {
    for (capacity, weight, most) in [(3, 1, 3), (5, 2, 4), (1, 2, 0)] {
        let net = format!(
            "<place id='out'><capacity><value>{capacity}</value></capacity></place>\
             <arc source='t' target='out' weight='{weight}'/>"
        );
        assert_eq!(most_on_out(&net), most, "{net}");
    }
}

#[test]
fn what_is_not_understood_is_refused_by_name_at_its_line() {
    let marking = |label: &str| format!("<place id='q'><initialMarking>{label}</initialMarking></place>");
    let nodes = [
        ("<arc source='p' target='x'/>", "the id `x`"),
        ("<arc source='p' target='p'/>", "must join"),
        ("<arc source='t' target='p' type='inhibitor'/>", "start at its place"),
        ("<arc source='p' target='t' type='transfer'/>", "`transfer`"),
        ("<inputArc source='p' target='t' type='reset'/>", "twice"),
        ("<arc source='p' target='t' inscription='[2,5]'/>", "timed"),
        ("<arc source='p' target='t' wieght='2'/>", "`wieght`"),
        ("<arc source='p' target='t' weight='2'><inscription>3</inscription></arc>", "twice"),
        ("<arc source='p' target='t'><inscription><text>#(p)</text></inscription></arc>", "whole number"),
        ("<arc source='p' target='t'><tagged><value>true</value></tagged></arc>", "`tagged`"),
        ("<arc source='p' target='t' type='inhibitor' weight='0'/>", "tools differ"),
        (
            "<arc source='p' target='t'><toolspecific><type>Inhibitor</type></toolspecific></arc>",
            "`Inhibitor`",
        ),
        ("<resetArc source='p' target='t'/>", "`resetArc`"),
        ("<referencePlace id='r' ref='r'/><arc source='r' target='t'/>", "circle"),
        ("<place id='p'/>", "used twice"),
        ("<place id='q'>", "well-formed"),
        ("<place id='q'>2</place>", "the text `2`"),
        ("<place id='q'><initalMarking><text>1</text></initalMarking></place>", "`initalMarking`"),
        ("<place id='q'><name><initialMarking>1</initialMarking></name></place>", "inside `name`"),
        ("<graphics><arc source='p' target='t'/></graphics>", "inside `graphics`"),
        ("<place id='q' invariant='&lt;= 3'/>", "timed"),
        ("<place id='q' capacity='0'/>", "`capacity` of 0"),
        ("<place id='q' capacity='1' initialMarking='2'/>", "more tokens"),
        ("<place id='q'><hlinitialMarking><text>1'red</text></hlinitialMarking></place>", "coloured"),
        (&marking("<text>-1</text>"), "whole number"),
        (&marking("<text>1,000</text>"), "whole number"),
        (&marking("<text>1</text><text>2</text>"), "more than one"),
        (&marking("<txt>1</txt>"), "`txt`"),
        (&marking("<text>&two;</text>"), "entity"),
        (&marking("<value>Red,1,Blue,1</value>"), "coloured"),
        ("<transition id='u'><priority><value>2</value></priority></transition>", "`priority`"),
        ("<transition id='u' timed='true'/>", "`timed`"),
        ("<transition id='u' guard='x > 1'/>", "`guard`"),
        ("<transition id='u'><rate><value>0.0</value></rate></transition>", "may be 0"),
        ("<transition id='u'><delay/></transition>", "`delay`"),
        (
            "<transition id='u'><toolspecific><property key='priority'/></toolspecific></transition>",
            "`priority`",
        ),
        (
            "<transition id='u'/><arc source='p' target='u'/><arc source='p' target='u' type='read'/>",
            "tools differ",
        ),
        (
            "<transition id='u'/><place id='q' capacity='1'/><transportArc source='q' transition='u' target='q'/>",
            "room",
        ),
        ("<page id='h'><net id='m'/></page>", "second net"),
    ];
    let in_page = |(node, cause): (&str, &'static str)| {
        (
            format!(
                "<pnml><net id='n'><page id='g'><place id='p'/><transition id='t'/>\n{node}</page></net></pnml>"
            ),
            cause,
        )
    };
    let documents = [
        ("<pnml>\n<net type='http://example.org/grammar/symmetricnet'/></pnml>", "coloured"),
        ("<pnml>\n<net type='timedptnet'/></pnml>", "`timedptnet`"),
        ("<pnml>\n<net active='false'/></pnml>", "`active`"),
        ("<pnml>\n<shared-place name='p'/></pnml>", "`shared-place`"),
        ("<pnml>\n<feature isStochastic='true'/></pnml>", "stochastic"),
        ("<pnml>\n<net>", "ends inside"),
        ("\n<!DOCTYPE pnml [<!ATTLIST place initialMarking CDATA '1'>]><pnml/>", "DOCTYPE"),
        (&format!("<pnml>\n<net>{}", "<page>".repeat(2000)), "at most 1000 deep"),
    ];
    for (text, cause) in
        nodes.map(in_page).into_iter().chain(documents.map(|(text, cause)| (text.into(), cause)))
    {
        let (line, message) = try_read("a.pnml", &text, &Options::default()).unwrap_err();
        assert!(line == 2 && message.contains(cause), "{text}: {line}: {message}");
    }
}
