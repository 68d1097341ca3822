// The traits of the standard library that a stand-in can implement, with the methods that it defines. This is read, and
// never compiled. `core` and `std` are in scope in the impls. Every stand-in already has the traits in `given`.

mod given {
    trait Sized {}
    trait Send {}
    trait Sync {}
    trait Unpin {}
    trait UnwindSafe {}
    trait RefUnwindSafe {}
    trait Any {}
    trait Copy {}
    trait Clone {}
    trait Default {}
    trait Eq {}
    trait Ord {}
    trait Hash {}
    trait Debug {}
    trait Display {}
    trait ToString {}
    trait Iterator { type Item; }
    trait DoubleEndedIterator: Iterator {}
    trait ExactSizeIterator: Iterator {}
    trait FusedIterator: Iterator {}
}

mod core {
    mod cmp {
        trait PartialEq<R = Self> {
            fn eq(&self, other: &R) -> bool;
            fn ne(&self, other: &R) -> bool;
        }
        trait PartialOrd<R = Self>: PartialEq<R> {
            fn partial_cmp(&self, other: &R) -> core::option::Option<core::cmp::Ordering>;
            fn lt(&self, other: &R) -> bool;
            fn le(&self, other: &R) -> bool;
            fn gt(&self, other: &R) -> bool;
            fn ge(&self, other: &R) -> bool;
        }
    }
    mod convert {
        trait From<T> { fn from(value: T) -> Self; }
        trait Into<T> { fn into(self) -> T; }
        trait TryFrom<T> { type Error; fn try_from(value: T) -> core::result::Result<Self, Self::Error>; }
        trait TryInto<T> { type Error; fn try_into(self) -> core::result::Result<T, Self::Error>; }
        trait AsRef<T> { fn as_ref(&self) -> &T; }
        trait AsMut<T> { fn as_mut(&mut self) -> &mut T; }
    }
    mod borrow {
        trait Borrow<T> { fn borrow(&self) -> &T; }
        trait BorrowMut<T>: Borrow<T> { fn borrow_mut(&mut self) -> &mut T; }
    }
    mod str {
        trait FromStr { type Err; fn from_str(text: &str) -> core::result::Result<Self, Self::Err>; }
    }
    mod error {
        trait Error {
            fn source(&self) -> core::option::Option<&(dyn core::error::Error + 'static)>;
            fn cause(&self) -> core::option::Option<&dyn core::error::Error>;
            fn description(&self) -> &str;
        }
    }
    mod fmt {
        trait Write {
            fn write_str(&mut self, text: &str) -> core::fmt::Result;
            fn write_char(&mut self, letter: char) -> core::fmt::Result;
        }
        trait Binary { fn fmt(&self, to: &mut core::fmt::Formatter) -> core::fmt::Result; }
        trait Octal { fn fmt(&self, to: &mut core::fmt::Formatter) -> core::fmt::Result; }
        trait LowerHex { fn fmt(&self, to: &mut core::fmt::Formatter) -> core::fmt::Result; }
        trait UpperHex { fn fmt(&self, to: &mut core::fmt::Formatter) -> core::fmt::Result; }
        trait LowerExp { fn fmt(&self, to: &mut core::fmt::Formatter) -> core::fmt::Result; }
        trait UpperExp { fn fmt(&self, to: &mut core::fmt::Formatter) -> core::fmt::Result; }
        trait Pointer { fn fmt(&self, to: &mut core::fmt::Formatter) -> core::fmt::Result; }
    }
    mod hash {
        trait Hasher { fn finish(&self) -> u64; fn write(&mut self, bytes: &[u8]); }
        trait BuildHasher { type Hasher: Hasher; fn build_hasher(&self) -> Self::Hasher; }
    }
    mod iter {
        trait IntoIterator {
            type Item;
            type IntoIter: Iterator<Item = Self::Item>;
            fn into_iter(self) -> Self::IntoIter;
        }
        trait FromIterator<A> { fn from_iter<I: core::iter::IntoIterator<Item = A>>(items: I) -> Self; }
        trait Extend<A> { fn extend<I: core::iter::IntoIterator<Item = A>>(&mut self, items: I); }
        trait Sum<A = Self> { fn sum<I: core::iter::Iterator<Item = A>>(items: I) -> Self; }
        trait Product<A = Self> { fn product<I: core::iter::Iterator<Item = A>>(items: I) -> Self; }
    }
    mod ops {
        trait Deref { type Target; fn deref(&self) -> &Self::Target; }
        trait DerefMut: Deref { fn deref_mut(&mut self) -> &mut Self::Target; }
        trait Index<I> { type Output; fn index(&self, index: I) -> &Self::Output; }
        trait IndexMut<I>: Index<I> { fn index_mut(&mut self, index: I) -> &mut Self::Output; }
        trait RangeBounds<T> {
            fn start_bound(&self) -> core::ops::Bound<&T>;
            fn end_bound(&self) -> core::ops::Bound<&T>;
        }
        trait Neg { type Output; fn neg(self) -> Self::Output; }
        trait Not { type Output; fn not(self) -> Self::Output; }
        trait Add<R = Self> { type Output; fn add(self, other: R) -> Self::Output; }
        trait AddAssign<R = Self> { fn add_assign(&mut self, other: R); }
        trait Sub<R = Self> { type Output; fn sub(self, other: R) -> Self::Output; }
        trait SubAssign<R = Self> { fn sub_assign(&mut self, other: R); }
        trait Mul<R = Self> { type Output; fn mul(self, other: R) -> Self::Output; }
        trait MulAssign<R = Self> { fn mul_assign(&mut self, other: R); }
        trait Div<R = Self> { type Output; fn div(self, other: R) -> Self::Output; }
        trait DivAssign<R = Self> { fn div_assign(&mut self, other: R); }
        trait Rem<R = Self> { type Output; fn rem(self, other: R) -> Self::Output; }
        trait RemAssign<R = Self> { fn rem_assign(&mut self, other: R); }
        trait BitAnd<R = Self> { type Output; fn bitand(self, other: R) -> Self::Output; }
        trait BitAndAssign<R = Self> { fn bitand_assign(&mut self, other: R); }
        trait BitOr<R = Self> { type Output; fn bitor(self, other: R) -> Self::Output; }
        trait BitOrAssign<R = Self> { fn bitor_assign(&mut self, other: R); }
        trait BitXor<R = Self> { type Output; fn bitxor(self, other: R) -> Self::Output; }
        trait BitXorAssign<R = Self> { fn bitxor_assign(&mut self, other: R); }
        trait Shl<R = Self> { type Output; fn shl(self, other: R) -> Self::Output; }
        trait ShlAssign<R = Self> { fn shl_assign(&mut self, other: R); }
        trait Shr<R = Self> { type Output; fn shr(self, other: R) -> Self::Output; }
        trait ShrAssign<R = Self> { fn shr_assign(&mut self, other: R); }
    }
}

mod std {
    mod io {
        trait Read {
            fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize>;
            fn read_vectored(&mut self, buffers: &mut [std::io::IoSliceMut]) -> std::io::Result<usize>;
            fn read_exact(&mut self, buffer: &mut [u8]) -> std::io::Result<()>;
        }
        trait BufRead: Read {
            fn fill_buf(&mut self) -> std::io::Result<&[u8]>;
            fn consume(&mut self, count: usize);
        }
        trait Write {
            fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize>;
            fn write_vectored(&mut self, buffers: &[std::io::IoSlice]) -> std::io::Result<usize>;
            fn write_all(&mut self, bytes: &[u8]) -> std::io::Result<()>;
            fn flush(&mut self) -> std::io::Result<()>;
        }
        trait Seek { fn seek(&mut self, to: std::io::SeekFrom) -> std::io::Result<u64>; }
    }
}
