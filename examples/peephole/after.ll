; before.ll after `opt -passes=instcombine`.

define i1 @parity(i32 %x, i32 %y) {
  %s = add nsw i32 %x, %y
  %r = trunc i32 %s to i1
  ret i1 %r
}

define i64 @bucket(i64 %hash) {
  %r = and i64 %hash, 1023
  ret i64 %r
}

define i1 @before(i8 %x, i8 %y) {
  %r = icmp ult i8 %x, %y
  ret i1 %r
}

define i16 @tag(i16 %index) {
  %aligned = shl i16 %index, 2
  %r = or disjoint i16 %aligned, 3
  ret i16 %r
}

define i32 @remaining(i32 %total, i32 %used) {
  %r = call i32 @llvm.usub.sat.i32(i32 %total, i32 %used)
  ret i32 %r
}

define i32 @pages(i32 %bytes) {
  %words = lshr i32 %bytes, 12
  ret i32 %words
}

define i32 @untouched(i32 %x) {
  %a = lshr i32 %x, 5
  %r = urem i32 %a, 1000
  ret i32 %r
}

; Function Attrs: nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare i32 @llvm.usub.sat.i32(i32, i32) #0

attributes #0 = { nocallback nofree nosync nounwind speculatable willreturn memory(none) }
