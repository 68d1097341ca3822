; Each function holds the source of a rule in rules.opt.

define i1 @parity(i32 %x, i32 %y) {
  %s = add nsw i32 %x, %y
  %r = trunc i32 %s to i1
  ret i1 %r
}

define i64 @bucket(i64 %hash) {
  %r = urem i64 %hash, 1024
  ret i64 %r
}

define i1 @before(i8 %x, i8 %y) {
  %a = zext i8 %x to i32
  %b = zext i8 %y to i32
  %r = icmp slt i32 %a, %b
  ret i1 %r
}

define i16 @tag(i16 %index) {
  %aligned = shl i16 %index, 2
  %r = add i16 %aligned, 3
  ret i16 %r
}

define i32 @remaining(i32 %total, i32 %used) {
  %c = icmp ugt i32 %total, %used
  %d = sub i32 %total, %used
  %r = select i1 %c, i32 %d, i32 0
  ret i32 %r
}

define i32 @pages(i32 %bytes) {
  %words = lshr exact i32 %bytes, 2
  %r = lshr exact i32 %words, 10
  ret i32 %r
}

; No rule applies: 1000 is no power of two, and the shifts are not exact.
define i32 @untouched(i32 %x) {
  %a = lshr i32 %x, 2
  %b = lshr i32 %a, 3
  %r = urem i32 %b, 1000
  ret i32 %r
}
