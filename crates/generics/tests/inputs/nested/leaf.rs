mod inline {
    fn saved<T>() {} // yes saved
}
